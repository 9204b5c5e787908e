/** The text of `IMAGE_FILE`. It is in the tree, so the digest covers it, and exports and back-ups carry it. */
export const imageFile = (variables: Record<string, string>): string =>
  `${JSON.stringify({ version: 1, env: variables }, null, 2)}\n`;
