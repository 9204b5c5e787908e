import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { BerthError } from "../../contract/errors.ts";
import { writeAtomically } from "../../lib/atomic-file.ts";
import type { Home } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";

const Identity = z.object({ version: z.literal(1), name: z.string(), seed: z.string().max(64) });

const identityFile = (home: Home): string => join(home.root, "host.json");

/** Whether `berth host` has run in it. */
export const isHostsHome = (home: Home): boolean => existsSync(identityFile(home));

function parse(text: string, file: string): z.output<typeof Identity> {
  try {
    return Identity.parse(JSON.parse(text));
  } catch (cause) {
    throw new BerthError("conflict", `${file} is damaged, or was written by a newer Berth`, {
      hint: "put it back from a copy, or upgrade; without it, this home is a new host to its fleet",
      cause,
    });
  }
}

/** The seed of this home's id. It is made at the first start, which also ties the home to the name. */
export async function loadSeed(home: Home, name: string): Promise<string> {
  const file = identityFile(home);
  const text = await unless("ENOENT", readFile(file, "utf8"));
  if (text === undefined) {
    const seed = randomBytes(16).toString("hex");
    await writeAtomically(file, `${JSON.stringify({ version: 1, name, seed })}\n`);
    return seed;
  }
  const kept = parse(text, file);
  if (kept.name === name) return kept.seed;
  throw new BerthError(
    "conflict",
    `${home.root} is the home of host "${kept.name}", and the certificate is "${name}"'s`,
    {
      hint: `use a certificate for "${kept.name}": the fleet knows this pool's machines under that name`,
    },
  );
}
