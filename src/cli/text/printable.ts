export * from "../../lib/printable.ts";
