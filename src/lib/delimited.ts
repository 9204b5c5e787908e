/** Cuts a stream into messages at each `delimiter`. It returns those that a piece completes, and throws at one over `limit`. */
export function delimited(delimiter: number, limit: number): (piece: Buffer) => Buffer[] {
  let parts: Buffer[] = [];
  let length = 0;
  function keep(part: Buffer): void {
    length += part.length;
    if (length > limit) throw new RangeError(`a message of more than ${limit} bytes`);
    // Many small pieces would cost far more than their bytes.
    if (parts.push(part) % 1024 === 0) parts = [Buffer.concat(parts)];
  }
  return (piece) => {
    const messages: Buffer[] = [];
    let start = 0;
    for (let end = piece.indexOf(delimiter); end >= 0; end = piece.indexOf(delimiter, start)) {
      keep(piece.subarray(start, end));
      messages.push(Buffer.concat(parts));
      [parts, length, start] = [[], 0, end + 1];
    }
    if (start < piece.length) keep(piece.subarray(start));
    return messages;
  };
}
