import { expect, test } from "vitest";
import { purposeOf } from "./purpose.ts";

test.each([
  ["scp -r -p -f app", true, false],
  ["sudo /usr/bin/rsync --server --sender -logDtpre.iLsfxC . app", true, false],
  ["git-upload-pack '/root/app'", true, false],
  ["sudo /usr/lib/openssh/sftp-server", true, true],
  ["/bin/bash --login", false, true],
  ["bash build.sh", false, false],
  ["scp -r app elsewhere:", false, false],
  ["echo rsync --server", false, false],
])("%s: transfers %s, waits %s", (command, transfers, waits) => {
  expect(purposeOf({ type: "exec", command })).toEqual({ transfers, waits });
});
