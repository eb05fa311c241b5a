import { PermanentError } from '../../../workflows/definition/errors.js';

export function openFolder(_options: unknown, _context: unknown): Promise<never> {
  throw new PermanentError('This connector is not built yet.');
}
