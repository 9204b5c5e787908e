// SSH's terminal modes (RFC 4254, section 8), as fields of Linux's `termios`.

/** The control characters start here, after four words of flags and the line discipline. */
const CHARACTERS_AT = 17;
const DISABLED = 255;

/** By opcode: INTR, QUIT, ERASE, KILL, EOF, EOL, EOL2, START, STOP, SUSP, REPRINT, WERASE, LNEXT, DISCARD. */
// biome-ignore format: a table
const CHARACTERS: Record<number, number> = {
  1: 0, 2: 1, 3: 2, 4: 3, 5: 4, 6: 11, 7: 16, 8: 8, 9: 9, 10: 10, 12: 12, 13: 14, 14: 15, 18: 13,
};

/** For the input, output and local words: the bit of each opcode from `first` on. */
const FLAGS = [
  // IGNPAR PARMRK INPCK ISTRIP INLCR IGNCR ICRNL IUCLC IXON IXANY IXOFF IMAXBEL IUTF8
  { word: 0, first: 30, bits: [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14] },
  // ISIG ICANON XCASE ECHO ECHOE ECHOK ECHONL NOFLSH TOSTOP IEXTEN ECHOCTL ECHOKE PENDIN
  { word: 3, first: 50, bits: [0, 1, 2, 3, 4, 5, 6, 7, 8, 15, 9, 11, 14] },
  // OPOST OLCUC ONLCR OCRNL ONOCR ONLRET
  { word: 1, first: 70, bits: [0, 1, 2, 3, 4, 5] },
];

/** Speeds, parity and the modes that Linux lacks mean nothing to a pseudo-terminal, and are passed over. */
export function applyModes(termios: Uint32Array, modes: Record<number, number>): void {
  const bytes = new Uint8Array(termios.buffer);
  for (const [opcode, index] of Object.entries(CHARACTERS)) {
    const value = modes[Number(opcode)];
    if (value !== undefined) bytes[CHARACTERS_AT + index] = value === DISABLED ? 0 : value;
  }
  for (const { word, first, bits } of FLAGS) {
    for (const [offset, bit] of bits.entries()) {
      const [value, flags = 0] = [modes[first + offset], termios[word]];
      if (value !== undefined) termios[word] = value ? flags | (1 << bit) : flags & ~(1 << bit);
    }
  }
}
