export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function pressWords(presses) {
  const notes = presses.filter((press) => "note" in press).length;
  const sizes = Object.entries({ label: presses.length - notes, note: notes });
  return sizes.flatMap(([noun, size]) => (size ? [counted(size, noun)] : [])).join(" and ");
}
