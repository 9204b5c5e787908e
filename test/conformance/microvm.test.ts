import { conformance } from "./suite.ts";

await conformance("microvm");
