import { expect, test } from "vitest";
import { createRanking } from "./ranking.ts";

const ATTEMPTS = [
  { command: "npm ci", output: "ERESOLVE could not resolve react" },
  { command: "npm install react@18", output: "added 3 packages" },
  { command: "npm test", output: "special: run npm install first" },
  { command: "apt-get install -y postgresql", output: "", why: "the tests need a database" },
  { command: "npm run lint", output: "[[ 100% ]]" },
];

test.each([
  ["npm install", ["npm install react@18", "npm test", "apt-get install -y postgresql"]],
  ["eresolve", ["npm ci"]],
  ["ci", ["npm ci"]],
  ["have I tried installing postgres?", ["apt-get install -y postgresql", "npm install react@18"]],
  ["database", ["apt-get install -y postgresql"]],
  ["[[", ["npm run lint"]],
  ["cargo", []],
  ["", ATTEMPTS.map(({ command }) => command).reverse()],
])("%j finds %j", (query, found) => {
  const ranking = createRanking(query);
  ATTEMPTS.forEach((attempt, lastAt) => ranking.add({ why: null, reason: null, lastAt, ...attempt }));
  expect(ranking.best().map(({ command }) => command)).toEqual(found);
});
