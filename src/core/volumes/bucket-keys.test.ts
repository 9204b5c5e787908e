import { expect, test } from "vitest";
import { bucketIn, serverFor } from "./bucket-keys.ts";

test.for([
  ["s3.example.test/data", "s3://data/a", "s3.example.test"],
  ["s3.example.test:9000/data/a/*", "s3://data/a/b", "s3.example.test:9000"],
  ["192.0.2.7:9000/data/", "s3://data", "192.0.2.7:9000"],
  ["s3.example.test", "s3://data?secret=KEY", "s3.example.test"],
  ["s3.example.test", "s3://data", undefined],
  ["s3.example.test/data", "s3://data-2", undefined],
  ["s3.example.test/data/a", "s3://data", undefined],
  ["s3.example.test/data/a", "s3://data/ab", undefined],
  ["GET s3.example.test/data", "s3://data", undefined],
  ["*.s3.example.test/data", "s3://data", undefined],
  ["s3.example.test:*/data", "s3://data", undefined],
  ["192.0.2.0/24:9000", "s3://data?secret=KEY", undefined],
])("a secret bound to %s leads %s to %s", ([rule = "", source = "", server]) =>
  expect(serverFor([rule], bucketIn(source))).toBe(server),
);
