import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Me } from "./api";

export const SignedIn = createContext<Me | null>(null);
export const useMe = () => useContext(SignedIn) as Me;
export const useIsOperator = () => useMe().role === "operator";
