// Chromium writes cookies half a minute late, and session cookies never. A fork just after a login would be logged out.
import { readFile } from "node:fs/promises";
import { BROWSER_PROFILE } from "../../contract/guest/desktop.ts";
import { writeAtomically } from "../../lib/atomic-file.ts";
import { unless } from "../../lib/system-errors.ts";
import { createTurns } from "../../lib/turns.ts";
import type { Send } from "./devtools.ts";

const JAR = `${BROWSER_PROFILE}/berth-cookies.json`;

interface Cookie {
  session: boolean;
  expires: number;
}

async function restore(browser: Send, text: string): Promise<void> {
  const { version, cookies } = JSON.parse(text) as { version: number; cookies: Cookie[] };
  if (version !== 1) throw new Error(`${JAR} is from a later Berth`);
  // The jar is the later word, also on what a logout removed.
  await browser("Storage.clearCookies");
  // One at a time, since one that is refused fails all that came with it.
  await Promise.allSettled(
    cookies.map(({ session, expires, ...rest }) =>
      browser("Storage.setCookies", { cookies: [{ ...rest, ...(!session && { expires }) }] }),
    ),
  );
}

/** Gives the browser the cookies that were last saved, and returns the function that saves them. */
export async function keepCookies(browser: Send): Promise<() => Promise<void>> {
  let saved = await unless("ENOENT", readFile(JAR, "utf8"));
  if (saved) await restore(browser, saved).catch((error: unknown) => console.error("cannot restore cookies:", error));
  const turns = createTurns();
  return () =>
    turns.take("save", async () => {
      const { cookies } = await browser<{ cookies: Cookie[] }>("Storage.getCookies");
      const text = JSON.stringify({ version: 1, cookies });
      if (text !== saved) await writeAtomically(JAR, text);
      saved = text;
    });
}
