import { ownDisk, ownKernel } from "../microvm/promises.ts";
import { conformance } from "./suite.ts";

await conformance("microvm", { runtimes: true }, { afterCommands: [ownKernel], last: [ownDisk] });
