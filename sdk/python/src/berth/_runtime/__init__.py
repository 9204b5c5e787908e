"""All that differs between the async client and its blocking twin, beyond `async` and `await`."""
