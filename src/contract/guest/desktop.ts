/** Debian's packages that a desktop needs. The `desktop` image has them, and any other image may install them. */
export const DESKTOP_PACKAGES = [
  ["tigervnc-standalone-server", "openbox", "tint2", "hsetroot", "xterm", "chromium"],
  ["xdotool", "xclip", "scrot"],
  ["fonts-liberation", "fonts-dejavu-core", "fonts-noto-color-emoji", "fonts-wqy-microhei"],
].flat();
