import { expect, test } from "vitest";
import { purposeOf } from "./purpose.ts";

test.each([
  ["scp -r -p -f app", "transfer"],
  ["sudo /usr/bin/rsync --server --sender -logDtpre.iLsfxC . app", "transfer"],
  ["git-upload-pack '/root/app'", "transfer"],
  ["/bin/bash --login", "shell"],
  ["bash build.sh", "command"],
  ["scp -r app elsewhere:", "command"],
  ["echo rsync --server", "command"],
])("%s is a %s", (command, purpose) => {
  expect(purposeOf({ type: "exec", command })).toBe(purpose);
});
