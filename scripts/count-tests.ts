// Adds up vitest's JSON reports. A skipped test, or a file that failed outside its tests, counts as a failure.
// Failures are printed again here, since the end of a long log is all that some readers get.
import { readFileSync } from "node:fs";
import { relative } from "node:path";

interface TestFile {
  name: string;
  status: string;
  message: string;
  startTime: number;
  endTime: number;
  assertionResults: { fullName: string; status: string; failureMessages: string[] | null }[];
}

const files = process.argv
  .slice(2)
  .flatMap((path) => (JSON.parse(readFileSync(path, "utf8")) as { testResults: TestFile[] }).testResults);
const nameOf = (file: TestFile): string => relative(process.cwd(), file.name);
const secondsOf = (file: TestFile): number => Math.round((file.endTime - file.startTime) / 1000);

function failuresOf(file: TestFile): { title: string; detail: string }[] {
  const bad = file.assertionResults.filter((test) => test.status !== "passed");
  if (bad.length === 0 && file.status !== "passed") return [{ title: nameOf(file), detail: file.message }];
  return bad.map((test) => ({
    title: `${nameOf(file)}: ${test.fullName}`,
    detail: test.failureMessages?.[0] ?? test.status,
  }));
}

console.log("== the longest files");
for (const file of files.toSorted((a, b) => secondsOf(b) - secondsOf(a)).slice(0, 8))
  console.log(`${String(secondsOf(file)).padStart(5)} s  ${nameOf(file)}`);

const failures = files.flatMap(failuresOf);
for (const { title, detail } of failures) console.log(`== failed: ${title}\n${detail.slice(0, 1200)}`);

const passed = files.flatMap((file) => file.assertionResults).filter((test) => test.status === "passed").length;
console.log(`${passed} passed, ${failures.length} failed`);
process.exitCode = failures.length > 0 || passed === 0 ? 1 : 0;
