/** GBase 8a's LOAD statement, as far as its manuals describe it. Anything else is a syntax error. */
export class GbaseError extends Error {
  constructor(
    readonly errno: number,
    message: string,
  ) {
    super(message);
  }
}

export const generalError = (message: string) => new GbaseError(1733, `(GBA-01EX-700) Gbase general error: ${message}`);

export const syntaxError = (near: string) =>
  new GbaseError(1064, `You have an error in your SQL syntax near '${near.slice(0, 80)}'`);

const STRING = String.raw`(x'(?:[0-9a-f]{2})+'|'(?:[^'\\]|\\.|'')*')`;
const NAME = '(`(?:[^`]|``)+`|\\w+)';
const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t', 0: '\0' };

function bytesOf(literal: string) {
  if (/^x/i.test(literal)) return Buffer.from(literal.slice(2, -1), 'hex');
  return Buffer.from(literal.slice(1, -1).replace(/\\(.)|''/gs, (_, escaped = "'") => ESCAPES[escaped] ?? escaped));
}

const nameOf = (name: string) => (name.startsWith('`') ? name.slice(1, -1).replaceAll('``', '`') : name);

export type LoadStatement = ReturnType<typeof parseLoad>;

/** The clauses must come in their documented order. */
export function parseLoad(sql: string) {
  let rest = sql.trim();
  const take = (pattern: string) => {
    const match = new RegExp(`^${pattern}\\s*`, 'is').exec(rest);
    if (match) rest = rest.slice(match[0].length);
    return match ? (match[1] ?? '') : undefined;
  };
  const bytes = (keyword: string, most = Infinity) => {
    const literal = take(`${keyword} ?${STRING}`);
    if (literal !== undefined && bytesOf(literal).length > most) throw syntaxError(literal);
    return literal === undefined ? undefined : bytesOf(literal);
  };
  const list = (keyword: string) => bytes(keyword)?.toString().split(',');

  const urls = list('LOAD DATA INFILE');
  const table = take(`INTO TABLE ${NAME}`);
  if (!urls || !table) throw syntaxError(rest);
  const charset = take('CHARACTER SET (GBK|UTF8)\\b') ?? 'utf8';
  const format = Number(take('DATA_FORMAT ([34])') ?? 3);
  const nullValue = bytes('NULL_VALUE', 15) ?? (format === 3 ? Buffer.from('\\N') : undefined);
  const fields =
    take('FIELDS') === undefined
      ? undefined
      : {
          terminator: bytes('TERMINATED BY', 15),
          enclosure: bytes('ENCLOSED BY', 1),
          preserved: take('PRESERVE (LEADING |TRAILING |)BLANKS'),
          autofills: take('AUTOFILL') !== undefined,
          widths: list('LENGTH')?.map(Number),
          names: list('TABLE_FIELDS'),
        };
  const lineEnd = bytes('LINES TERMINATED BY', 15) ?? Buffer.from('\n');
  const maxBad = Number(take('MAX_BAD_RECORDS (\\d+)') ?? Infinity);
  const formats = Object.fromEntries(
    ['datetime', 'date', 'timestamp', 'time'].map((type) => [type, bytes(`${type} FORMAT`)?.toString()]),
  );
  const constants = new Map<string, string>();
  for (let name = take(`SET ${NAME}`); name !== undefined; name = take(`, ?${NAME}`)) {
    const value = bytes('=');
    if (!value || fields?.names?.includes(nameOf(name))) throw syntaxError(rest);
    constants.set(nameOf(name), value.toString());
  }
  const ignored = Number(take('IGNORE (\\d+) LINES') ?? 0);
  if (rest !== '') throw syntaxError(rest);
  if (!(format === 4 ? fields?.widths : fields?.terminator)) throw generalError('The fields are not defined.');
  const rules = { charset, format, nullValue, lineEnd, maxBad, formats, constants, ignored };
  return { urls, table: nameOf(table), ...fields, ...rules };
}
