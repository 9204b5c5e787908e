# Generated from src/contract by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
VERSION = "0.1.0"
