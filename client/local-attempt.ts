import { type Attempt, withAttempt } from '../activities/attempt.js';
import { detailOf } from '../activities/details.js';
import { scrubbed, withoutSecrets } from '../activities/failures.js';
import type { Deployment } from '../worker/deployment.js';
import { InvalidJobError } from './jobs/problems.js';

/** Does a worker's kind of work in this process, for commands that look at sources, targets or the state store. */
export async function locally<Result>(
  deployment: Pick<Deployment, 'home' | 'key'>,
  work: (attempt: Attempt) => Promise<Result>,
): Promise<Result> {
  const secrets = new Set<string>();
  try {
    return await withAttempt(deployment, { signal: new AbortController().signal, secrets }, work);
  } catch (error) {
    if (error instanceof InvalidJobError) throw error;
    const detail = detailOf(error);
    const shown = detail ? `\n${detail.title}:\n${withoutSecrets(detail.text, secrets)}` : '';
    throw new Error(scrubbed(error, secrets) + shown);
  }
}
