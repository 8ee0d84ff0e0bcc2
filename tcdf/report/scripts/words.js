// The run's data, and its figures and times in words.

const letters = atob(find("#data").textContent);
const packed = new Uint8Array(letters.length).map((zero, place) => letters.charCodeAt(place));
const data = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();

const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const chance = (p) => (p < 1e-14 ? "< 1e-14" : String(+p.toPrecision(2)));

function figure(value, digits = 3) {
  if (value == null) return "";
  const size = Math.abs(value);
  const notation = size && size < 1e-4 ? "scientific" : size >= 1e6 ? "compact" : "standard";
  return value.toLocaleString("en", { maximumSignificantDigits: digits, notation }).replace(/^-/, "−");
}

const signed = (value) => (value > 0 ? "+" : "") + figure(value);
const strengthText = (value) => (value == null ? "" : Math.abs(value).toFixed(2));

function duration(steps) {
  if (!data.stepSeconds) return counted(steps, "step");
  const seconds = steps * data.stepSeconds;
  const units = [["d", 86400], ["h", 3600], ["min", 60]];
  const [unit, length] = units.find(([, length]) => seconds % length === 0) ?? ["s", 1];
  return `${+(seconds / length).toPrecision(6)} ${unit}`;
}

const lagText = (lag) => (lag == null ? "" : lag ? duration(lag) : "same step");

// A tick is a microsecond since 1970, or a step's number where the data has no times. Charts count seconds.
const onAxis = (tick) => (data.zone ? tick / 1e6 : tick);
// Swedish writes dates as ISO 8601 does.
const clock = data.zone && new Intl.DateTimeFormat("sv", { timeZone: data.zone, dateStyle: "short", timeStyle: "short" });
const timeText = (moment) => (clock ? clock.format(1000 * moment) : `step ${moment}`);
