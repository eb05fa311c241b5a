import { PermanentError } from '../../../workflows/definition/errors.js';

export function openSftp(_options: unknown, _context: unknown): Promise<never> {
  throw new PermanentError('This connector is not built yet.');
}
