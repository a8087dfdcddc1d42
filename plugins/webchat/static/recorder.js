// The button that records a voice note. Browsers allow it only on localhost or over HTTPS.

import { on } from "./bus.js";
import { iconButton } from "./icons.js";
import { t } from "./language.js";
import { toast } from "./notices.js";

const LONGEST_MS = 10 * 60_000;

export function recordButton(onRecorded, signal) {
  if (!navigator.mediaDevices || !window.MediaRecorder) return null;
  const button = iconButton("microphone", t("record"), toggle, {
    "aria-pressed": "false",
    hidden: true,
  });
  let recording = null;

  async function toggle() {
    if (recording) return recording.abort();
    recording = new AbortController();
    button.setAttribute("aria-pressed", "true");
    try {
      const note = await record(recording);
      if (note?.size) onRecorded(note);
    } catch {
      toast(t("noMicrophone"));
    }
    recording = null;
    button.setAttribute("aria-pressed", "false");
  }

  on("voice", (works) => (button.hidden = !works && !recording), signal);
  signal.addEventListener("abort", () => recording?.abort());
  return button;
}

async function record(until) {
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: true });
  const limit = setTimeout(() => until.abort(), LONGEST_MS);
  try {
    if (until.signal.aborted) return null;
    const recorder = new MediaRecorder(microphone);
    until.signal.addEventListener("abort", () => recorder.stop());
    recorder.start();
    const { data } = await new Promise((resolve) => (recorder.ondataavailable = resolve));
    // Transcription services tell the format by the name.
    const extension = data.type.match(/mp4|ogg/)?.[0] ?? "webm";
    return new File([data], `voice.${extension}`, { type: data.type });
  } finally {
    clearTimeout(limit);
    for (const track of microphone.getTracks()) track.stop();
  }
}
