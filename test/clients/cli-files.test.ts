import { expect } from "vitest";
import { test } from "./fixtures.ts";

const CLEAN = { code: 0, stdout: "", stderr: "" };

test("a tree goes in, across and out again with its modes, times and links", async ({ cli, dev }) => {
  const other = await cli.ok("create");
  const script = `
    mkdir -p app/empty 'app/with space' out
    head -c 3M /dev/urandom > 'app/with space/dätä'
    echo run > app/run; chmod 751 app/run; touch -d 2020-02-02 app/run; ln app/run app/again
    ln -s /usr/bin/python3 app/absolute; ln -s ../../nowhere app/outward
    berth cp app ${dev}:/srv
    berth cp ${dev}:/srv/app ${other}:renamed
    berth cp ${other}:/root/renamed out
    survey() { (cd "$1"; find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; stat -c '%h %Y' run); }
    diff <(survey app) <(survey out/renamed)
    diff -r --no-dereference app out/renamed
    berth cp ${dev}:/srv/app/. contents/
    diff -r --no-dereference app contents
    berth cp ${dev}:/srv/app - | berth cp - ${dev}:/srv/piped/
    test "$(berth cat ${dev}:/srv/piped/run)" = run`;
  expect(await cli.script(script)).toEqual(CLEAN);
  expect(await cli.run("cp", `${dev}:/srv`, `${dev}:/srv/app`)).toMatchObject({ code: 2 });
  await cli.ok("rm", other);
});

test("a file keeps its mode but not setuid, a link stays a link, and - is a stream", async ({ cli, dev }) => {
  const script = `
    echo text > file; chmod 750 file; ln -s file link
    berth cp file ${dev}:/tmp; berth cp link ${dev}:/tmp; berth cp --user user file ${dev}:new/dir/
    berth exec ${dev} -- stat -c '%a %U %N' /tmp/file /tmp/link /home/user/new/dir/file
    berth exec ${dev} -- chmod 4755 /tmp/file
    berth cp ${dev}:/tmp/link kept; berth cp -L ${dev}:/tmp/link followed; stat -c '%a %N' kept followed
    echo piped | berth cp - ${dev}:/tmp/piped; berth cp ${dev}:/tmp/piped ${dev}:/tmp/copy; berth cp ${dev}:/tmp/copy -`;
  expect(await cli.script(script)).toEqual({
    ...CLEAN,
    stdout: [
      "750 root '/tmp/file'",
      "777 root '/tmp/link' -> 'file'",
      "750 user '/home/user/new/dir/file'",
      "777 'kept' -> 'file'",
      "755 'followed'",
      "piped\n",
    ].join("\n"),
  });
});

test("a copy that cannot be made names the path at fault", async ({ cli, dev }) => {
  const fails = (text: string) => ({ code: 1, stdout: "", stderr: expect.stringContaining(text) });
  expect(await cli.run("cp", "missing", `${dev}:/tmp`)).toEqual(fails("cannot read missing"));
  expect(await cli.run("cp", `${dev}:/missing`, ".")).toEqual(fails("/missing"));
  expect(await cli.script(`truncate -s 200M large; berth cp large ${dev}:/proc/nowhere/large`)).toEqual(
    fails("/proc/nowhere"),
  );
});

test("a link left by one download does not lead the next outside", async ({ cli, dev }) => {
  const script = `
    mkdir outside into
    berth exec ${dev} -- ln -s "$PWD/outside" /tmp/trap; berth cp ${dev}:/tmp/trap into
    berth exec ${dev} -- sh -c 'rm /tmp/trap; mkdir /tmp/trap; touch /tmp/trap/file'
    berth cp ${dev}:/tmp/trap into || ls outside`;
  expect(await cli.script(script)).toEqual({ ...CLEAN, stderr: expect.stringContaining("it is a link here") });
});
