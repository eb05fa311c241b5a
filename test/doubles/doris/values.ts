/** How Doris turns text into a stored value. Like Doris, it rounds decimals and times without a word. */
const INTEGER_BITS: Record<string, bigint> = { tinyint: 8n, smallint: 16n, int: 32n, bigint: 64n, largeint: 128n };

export interface DorisColumn {
  name: string;
  /** As DESC prints it, such as `decimal(38, 10)`. */
  type: string;
  nullable: boolean;
  default: string | null;
}

export function parts(type: string) {
  const [, kind = '', size, scale] = /^(\w+)(?:\((\d+)(?:, ?(\d+))?\))?/.exec(type) ?? [];
  return { kind, size: Number(size ?? 0), scale: Number(scale ?? 0) };
}

function decimal(text: string, precision: number, scale: number) {
  const [, sign, whole = '', fraction = ''] = /^([+-]?)(\d*)(?:\.(\d*))?$/.exec(text) ?? [];
  if (whole + fraction === '') return undefined;
  const units = (BigInt(whole + fraction.padEnd(scale + 1, '0').slice(0, scale + 1)) + 5n) / 10n;
  if (units >= 10n ** BigInt(precision)) return undefined;
  const digits = String(units).padStart(scale + 1, '0');
  const unsigned = scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
  return sign === '-' && units > 0n ? `-${unsigned}` : unsigned;
}

function moment(text: string, kind: string, scale: number) {
  const [, year, month, day, clock = '00:00:00', fraction = ''] =
    /^(\d{4})-?(\d\d)-?(\d\d)(?:[ T](\d\d:\d\d:\d\d)(?:\.(\d+))?)?$/.exec(text) ?? [];
  const time = new Date(`${year}-${month}-${day}T${clock}Z`);
  if (Number.isNaN(time.getTime()) || time.getUTCDate() !== Number(day)) return undefined;
  if (kind === 'date') return time.toISOString().slice(0, 10);
  const [carry, kept] = (decimal(`0.${fraction}`, 7, scale) ?? '').split('.');
  const seconds = new Date(time.getTime() + Number(carry) * 1000).toISOString().slice(0, 19).replace('T', ' ');
  return kept ? `${seconds}.${kept}` : seconds;
}

/** Undefined when the conversion fails. */
export function store(text: string, type: string): string | undefined {
  const { kind, size, scale } = parts(type);
  const bits = INTEGER_BITS[kind];
  if (bits) {
    if (!/^\s*[+-]?\d+\s*$/.test(text)) return undefined;
    return BigInt.asIntN(Number(bits), BigInt(text)) === BigInt(text) ? String(BigInt(text)) : undefined;
  }
  if (kind === 'decimal') return decimal(text.trim(), size, scale);
  if (kind === 'date' || kind === 'datetime') return moment(text.trim(), kind, size);
  if (kind === 'float' || kind === 'double')
    return text.trim() !== '' && Number.isFinite(Number(text)) ? String(Number(text)) : undefined;
  if (kind === 'boolean') return { true: '1', 1: '1', false: '0', 0: '0' }[text.toLowerCase()];
  if (kind !== 'json') return text;
  try {
    JSON.parse(text);
    return text;
  } catch {
    return undefined;
  }
}

export function isTooLong(text: string, type: string) {
  const { kind, size } = parts(type);
  return Buffer.byteLength(text) > (kind === 'varchar' || kind === 'char' ? size : 2 ** 20);
}

export function compare(a: string, b: string, type: string) {
  const [left, right] = INTEGER_BITS[parts(type).kind] ? [BigInt(a), BigInt(b)] : [a, b];
  return left < right ? -1 : Number(left > right);
}
