// Adds up vitest's JSON reports. A skipped test, or a file that failed outside its tests, counts as a failure.
import { readFileSync } from "node:fs";

interface Report {
  testResults: { status: string; assertionResults: { status: string }[] }[];
}

let passed = 0;
let failed = 0;
for (const path of process.argv.slice(2)) {
  for (const file of (JSON.parse(readFileSync(path, "utf8")) as Report).testResults) {
    const bad = file.assertionResults.filter((test) => test.status !== "passed").length;
    passed += file.assertionResults.length - bad;
    failed += Math.max(bad, file.status === "passed" ? 0 : 1);
  }
}
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed > 0 || passed === 0 ? 1 : 0;
