// Context Lab's hooks. Every decision is made by ctxlab.claude_code.hook, which gets the transcript on standard input.
import type { EngineInterface, Register, SessionMessage } from 'claude-code'
import { COMMAND } from './settings.ts'

// A smaller context is not worth starting Python for.
const LEAST_TOKENS = 50_000
const TIMEOUT_MS = 120_000
const MARGIN_MS = 1000

/** A number stands for the row at that index, unchanged. */
type Answer = { rows?: (number | SessionMessage)[]; said: string }

let expiry: { cancel: () => void } | undefined
let isOurs = false // the compaction under way was started here

async function ask($: EngineInterface, rows: readonly SessionMessage[], more: object): Promise<Answer> {
  const { promptCache } = await $.session.usage()
  const question = {
    rows: rows.map(row => ({
      role: row.role,
      text: row.text,
      toolUses: row.toolUses.map(({ tool_use_id, tool, input }) => ({ tool_use_id, tool, input })),
      toolResults: row.toolResults?.map(({ tool_use_id, text, isError }) => ({ tool_use_id, text, isError })),
    })),
    model: await $.session.model(),
    ttl: promptCache?.ttl,
    ...more,
  }
  const ran = await $.process.run(COMMAND, { stdin: JSON.stringify(question), cwd: $.plugin.root, timeoutMs: TIMEOUT_MS })
  if (ran.exitCode !== 0) throw new Error(ran.stderr.trim().split('\n').at(-1))
  return JSON.parse(ran.stdout)
}

async function compactIfItPays($: EngineInterface, isCold: boolean): Promise<void> {
  try {
    // In a headless session, the program that drives it would take the compaction's result for a prompt's.
    if (isOurs || (await $.session.surfaces()).length === 0) return
    if (((await $.session.usage()).context.tokens ?? 0) < LEAST_TOKENS) return
    if (!(await ask($, [], { api: await $.session.messages({ as: 'api' }), unasked: true, trial: true, cold: isCold })).rows) return
    isOurs = true
    // `$.session.compact()` would pass over this plug-in's own hook, and have the model write a summary.
    await $.command.run({ command: 'compact' }).finally(() => (isOurs = false))
  } catch (error) {
    // A new turn may have begun meanwhile. The next pause is another chance.
    $.ui.log(`Context Lab did not compact between turns: ${error}`, { to: 'debug' })
  }
}

async function onExpiry($: EngineInterface): Promise<void> {
  const { promptCache } = await $.session.usage()
  if (promptCache && !promptCache.isWarm) await compactIfItPays($, true)
}

export const register: Register = on => {
  on('session.compact', async ($, e, next) => {
    if (e.trigger === 'precompute') return { skip: 'Context Lab needs no summary in advance.' }
    if (e.instructions?.trim()) return next(e)
    const isUnasked = isOurs && e.trigger === 'manual'
    let answer: Answer
    try {
      const api = await $.session.messages({ as: 'api', agentId: e.agentId })
      answer = await ask($, e.messages, { api, unasked: isUnasked, log: (await $.session.info()).transcriptPath })
    } catch (error) {
      answer = { said: `Context Lab failed (${error}).` }
    }
    if (answer.rows) {
      // The log keeps this notice, and Cost tells by its opening that Claude Code would not have compacted here.
      $.ui.log(`Compacted${isUnasked ? ' between turns' : ''}: ${answer.said}`)
      return { messages: answer.rows.map(row => (typeof row === 'number' ? e.messages[row]! : row)) }
    }
    if (isUnasked) return { skip: answer.said }
    $.ui.log(`${answer.said} Claude Code's own compaction runs.`)
    return next(e)
  })

  on('turn.complete', async ($, e, next) => {
    const result = await next(e)
    if (e.agentId !== undefined) return result
    const expiresAt = (await $.session.usage()).promptCache?.expiresAt
    expiry?.cancel()
    if (expiresAt) expiry = $.clock.after(expiresAt - (await $.clock.now()) + MARGIN_MS, () => onExpiry($))
    if (!e.isAborted) $.clock.after(0, () => compactIfItPays($, false))
    return result
  })

  on('classic.SessionStart', ($, e, next) => {
    if (e.prompt_cache_likely_expired) $.clock.after(MARGIN_MS, () => compactIfItPays($, true))
    return next(e)
  })
}
