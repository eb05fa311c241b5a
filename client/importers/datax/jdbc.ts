import type { Options } from '../translation.js';
import type { Section } from './section.js';

export type Dialect = 'mysql' | 'postgres';

export interface JdbcServer {
  readonly host: string;
  readonly port: number | string | undefined;
  readonly database: string | undefined;
  readonly tls: true | undefined;
  /** What the URL's options amount to. */
  readonly session: readonly string[];
}

const URL_PATTERN =
  /^jdbc:(mysql|mariadb|postgresql):\/\/(\[[\da-f:]+\]|[^:/?,@]+)(?::(\d+|\$\{?\w+\}?))?(?:,[^/?]*)?(?:\/([^?]*))?(?:\?(.*))?$/i;

/** These tune the Java driver, or DataX overrides them itself. */
const DRIVER_OPTIONS = [
  'user|password|ApplicationName|assumeMinServerVersion|logger\\w*|stringtype|binaryTransfer|prepareThreshold',
  'useUnicode|character(Encoding|SetResults)|charSet|serverTimezone|zeroDateTimeBehavior|tinyInt1isBit|yearIsDateType',
  'autoReconnect\\w*|maxReconnects|failOverReadOnly|\\w*Timeout|tcp\\w+|verifyServerCertificate|enabledTLSProtocols',
  'rewriteBatched\\w+|(cache|prepStmt)\\w+|default(Row)?FetchSize|maxAllowedPacket|null(Catalog|Database|Name)\\w+',
  'allow(MultiQueries|PublicKeyRetrieval|(Load|UrlIn)?LocalInfile)|autoDeserialize|createDatabaseIfNotExist',
  'use(CursorFetch|Compression|ServerPrepStmts|LegacyDatetimeCode|OldAliasMetadataBehavior|JDBCCompliantTimezoneShift)',
  'use(AffectedRows|InformationSchema|LocalSessionState)',
];
const DRIVER_OPTION = new RegExp(`^(${DRIVER_OPTIONS.join('|')})$`, 'i');

function readOptions(connection: Section, query: string): Pick<JdbcServer, 'tls' | 'session'> {
  let tls: true | undefined;
  const session: string[] = [];
  for (const [key, value] of new URLSearchParams(query.replaceAll('&amp;', '&'))) {
    if (/^(useSSL|requireSSL|ssl|sslmode)$/i.test(key))
      tls ||= !/^(false|disable|allow|prefer)/i.test(value) || undefined;
    else if (key === 'currentSchema') session.push(`SET search_path TO ${value}`);
    else if (key === 'sessionVariables') session.push(`SET ${value}`);
    // Only a name is quoted: what follows a stray & may be the rest of a password.
    else if (!DRIVER_OPTION.test(key))
      connection.refuse(
        'jdbcUrl',
        `${value && !/password=/i.test(query) ? `The option ${key}` : 'One of its options'} is not supported. Remove it, or use session.`,
      );
  }
  if (tls)
    connection.note(
      'jdbcUrl',
      "The server's certificate is now verified. Give the connection tls.ca if it is your own.",
    );
  return { tls, session };
}

/** No message quotes the URL, which may hold a password. */
export function readJdbcUrl(connection: Section, dialect: Dialect): JdbcServer {
  const urls = connection.texts('jdbcUrl').map((url) => connection.settled('jdbcUrl', url.trim()));
  const scheme = dialect === 'mysql' ? 'mysql' : 'postgresql';
  const [, written = '', host = '', port, database, query = ''] =
    urls.map((url) => URL_PATTERN.exec(url)).find(Boolean) ?? [];
  if (written.toLowerCase().replace('mariadb', 'mysql') !== scheme)
    connection.refuse('jdbcUrl', `Expected jdbc:${scheme}://HOST:PORT/DATABASE.`);
  if (urls.length > 1 || /^[^?]*,/.test(urls[0] ?? ''))
    connection.note('jdbcUrl', `Only ${host} is used. DataX tried the other servers when it was down.`);
  return {
    host: host.replace(/^\[|\]$/g, ''),
    port: /^\d+$/.test(port ?? '') ? Number(port) : port,
    database: database || undefined,
    ...readOptions(connection, query),
  };
}

export const account = (parameter: Section): Options => ({
  user: parameter.required('username'),
  password: parameter.secret('password') || undefined,
});
