import { expect, test } from "vitest";
import { csv } from "./csv.ts";

test("text stays text in a spreadsheet, and a number has no exponent", () => {
  expect(csv([["=1+1", " @a", "a;-b", 'x,"y"', "a\nb", "web-1", 1.5e-7, 2e21]])).toBe(
    `'=1+1,' @a,"a;'-b","x,""y""",a\\nb,web-1,0.00000015,2000000000000000000000\r\n`,
  );
});
