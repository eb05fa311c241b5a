import type { Session } from '../sinks/index.js';

/** For after a user's SQL. A transaction that it left open would be rolled back, unseen, when the connection closes. */
export async function commitIfOpen(session: Session): Promise<void> {
  if (session.hasOpenTransaction?.()) await session.execute('COMMIT');
}
