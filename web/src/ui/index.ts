// What every view is built from.

import "./tokens.css";
import "./base.css";
import "./parts.css";
import "./table.css";

export * from "./Finding";
export * from "./HeadlineCard";
export * from "./Icon";
export * from "./kernelName";
export * from "./keys";
export * from "./layout";
export * from "./motion";
export * from "./route";
export * from "./shares";
export * from "./states";
export * from "./store";
export * from "./Table";
export * from "./Tooltip";
export type { Column } from "./tableRows";
export * from "./theme";
export * from "./units";
export * from "./useWidth";
export * from "./wording";
