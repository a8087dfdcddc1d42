// The names that the form makes up for a job and for the web chat that gets its results.

const LONGEST = 32;

/** The first words of a text, joined by hyphens. */
function slugOf(text) {
  const words = text.match(/[\p{L}\p{M}\p{N}_]+/gu) ?? [];
  const letters = [...words.join("-")];
  if (letters.length <= LONGEST) return letters.join("");
  const start = letters.slice(0, LONGEST + 1).join("");
  const end = start.lastIndexOf("-");
  return end > LONGEST / 2
    ? start.slice(0, end)
    : letters.slice(0, LONGEST).join("").replace(/-$/, "");
}

function unusedName(wanted, taken) {
  let name = wanted;
  for (let number = 2; taken.includes(name); number++) name = `${wanted}-${number}`;
  return name;
}

export const idFrom = (text, taken) => unusedName(slugOf(text) || "job", taken);

/** A chat's name cannot have combining marks. The prefix keeps it apart from people's own chats. */
export function chatFor(id, taken) {
  const slug = slugOf(id.normalize().replace(/\p{M}/gu, ""));
  return unusedName(`webchat:job-${slug || "results"}`, taken);
}
