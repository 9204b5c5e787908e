// This becomes dist/cli.js.
import { load } from "./load.ts";

load(`${import.meta.dirname}/cli.cjs`);
