import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseSshUrl } from "./address.ts";

test("an address has one spelling, and names the host last", () => {
  expect(parseSshUrl("ssh://me@server:2222/?api=7420")).toEqual({
    url: "ssh://me@server:2222",
    destination: ["-l", "me", "-p", "2222", "--", "server"],
    api: "127.0.0.1:7420",
  });
  expect(parseSshUrl("ssh://[::1]?api=127.0.0.1:80")).toMatchObject({
    url: "ssh://[::1]?api=80",
    destination: ["--", "::1"],
  });
});

test.each([
  "ssh://-v",
  "ssh://-l@host",
  "ssh://a b",
  "ssh://a;b",
  "ssh://me:secret@host",
  "ssh://host:0",
  "ssh://host/path",
  "ssh://",
  "ssh://host?api=-1",
])("%s is refused", (url) => expect(() => parseSshUrl(url)).toThrow("an SSH address must be"));

test("no address puts an option or a shell's character on ssh's command line", async () => {
  const part = fc.string({ unit: fc.constantFrom(..."aaaabbb1.-@:$`% \n".split("")), maxLength: 6 });
  let accepted = 0;
  const holds = (user: string, host: string): void => {
    let words: string[];
    try {
      words = parseSshUrl(`ssh://${user}@${host}`).destination;
    } catch (error) {
      expect(error).toMatchObject({ code: "invalid_argument" });
      return;
    }
    accepted++;
    expect(words.join(" ")).toMatch(/^-l \w[\w.@-]* (-p \d+ )?-- \w[\w.-]*$/);
  };
  await fc.assert(fc.property(part, part, holds), { seed: 1, numRuns: 1000 });
  expect(accepted).toBeGreaterThan(10);
});
