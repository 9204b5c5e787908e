import { expect, test } from "vitest";
import { ObjectSettings, S3Address, S3Settings, splitAddress, withObjectVariables } from "./settings.ts";

test("an address is a bucket and a plain prefix", () => {
  expect(splitAddress(S3Address.parse("s3://my.bucket/a/b=1/"))).toEqual({ bucket: "my.bucket", prefix: "a/b=1/" });
  expect(splitAddress(S3Address.parse("s3://bucket"))).toEqual({ bucket: "bucket", prefix: "" });
  for (const wrong of [
    "bucket",
    "s3://",
    "s3://Bucket",
    "s3://key:secret@bucket",
    "s3://bucket//a",
    "s3://bucket/../a",
  ])
    expect(S3Address.safeParse(wrong).success, wrong).toBe(false);
});

test("variables replace the file's settings one at a time, and a wrong one is named and not shown", () => {
  const file = {
    s3: S3Settings.parse({ accessKeyId: "file", region: "eu-west-1" }),
    objects: ObjectSettings.parse({}),
  };
  const env = { BERTH_S3_ACCESS_KEY_ID: "env", BERTH_S3_REGION: "", BERTH_OBJECTS_URL: "s3://bucket/" };
  expect(withObjectVariables(file, env)).toMatchObject({
    s3: { accessKeyId: "env", region: "eu-west-1" },
    objects: { url: "s3://bucket" },
  });
  for (const name of ["BERTH_S3_SECRET_ACCESS_KEY", "BERTH_S3_ENDPOINT"]) {
    const read = () => withObjectVariables(file, { [name]: "https://user:hunter2@host \n" });
    expect(read).toThrow(name);
    expect(read).not.toThrow("hunter2");
  }
});
