// Numbers and times, as people read them.

export const number = (value, digits = 1) => value.toLocaleString("en", { maximumFractionDigits: digits });

export const significant = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

export const metres = (value) => `${number(value)} m`;

export const bytes = (count) => (count < 1e6 ? `${number(count / 1e3)} kB` : `${number(count / 1e6)} MB`);

export const time = (text) => new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
