// What a provider finds when it opens an attachment. No URL is ever fetched: those under
// PUBLIC_URL count as holding what their extension says, and all others as gone.
export const PUBLIC_URL = 'https://files.invalid/public';
export const GONE_URL = 'https://files.invalid/expired';

export const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg',
  'base64',
);
export const CORRUPT_PNG = PNG.subarray(0, 24);
export const PDF = Buffer.from('%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\n%%EOF\n');
export const CORRUPT_PDF = PDF.subarray(0, 12);
export const SVG = Buffer.from('<svg xmlns="http://www.w3.org/2000/svg"/>');
export const HEIC = Buffer.from('\0\0\0\x18ftypheic\0\0\0\0mif1heic', 'latin1');

const FORMATS = [
  { type: 'image/png', start: /^\x89PNG/, end: 'IEND' },
  { type: 'image/heic', start: /^.{4}ftypheic/s, end: 'mif1' },
  { type: 'application/pdf', start: /^%PDF-/, end: '%%EOF' },
];

export const dataUrl = (type, bytes) => `data:${type};base64,${bytes.toString('base64')}`;

/** Gives `{declared, type, isWhole}`, in which `type` is what the bytes are, if that is known. */
export function openBytes(declared, bytes) {
  const format = FORMATS.find(({ start }) => start.test(bytes.toString('latin1', 0, 16)));
  return { declared, type: format?.type, isWhole: Boolean(format) && bytes.includes(format.end) };
}

/** The same for a URL, with the `url`, and with `isGone` if it cannot be fetched. */
export function openUrl(url) {
  const inline = url.match(/^data:([^;,]*)[^,]*;base64,/);
  if (inline) {
    return { url, ...openBytes(inline[1], Buffer.from(url.slice(inline[0].length), 'base64')) };
  }
  if (!url.startsWith(PUBLIC_URL)) return { url, isGone: true };
  if (url.endsWith('.pdf')) return { url, ...openBytes('application/pdf', PDF) };
  return { url, ...openBytes('image/png', PNG) };
}
