export * from "./client";
export * from "./profiles";
export * from "./report";
export * from "./session";
export * from "./useApi";
