// usage: prepare.ts SUITE...
import { z } from "zod";
import { Suite } from "./debian-root.ts";
import { prepareCloneDisk, prepareSystemDisk } from "./disks.ts";

process.umask(0o022);
for (const suite of z.array(Suite).parse(process.argv.slice(2))) await prepareSystemDisk(suite);
await prepareCloneDisk();
