package journal

import "github.com/unstitch-dev/unstitch/internal/record"

const usageShards = 32

// AddUsage adds to a day of the process, and of its agent if it is a thread.
func (tx *Tx) AddUsage(d record.DayUsage) {
	tx.addUsage(tx.id, 0, d)
	if tx.agentID != tx.id {
		tx.addUsage(tx.agentID, tx.id%usageShards, d)
	}
}

func (tx *Tx) addUsage(pid, shard int64, d record.DayUsage) {
	tx.exec(`INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (pid, day, shard) DO UPDATE SET
		runs = usage.runs + excluded.runs, rewinds = usage.rewinds + excluded.rewinds,
		input = usage.input + excluded.input, output = usage.output + excluded.output, cached = usage.cached + excluded.cached`,
		pid, d.Day, shard, d.Runs, d.Rewinds, d.Usage.InputTokens, d.Usage.OutputTokens, d.Usage.CachedTokens)
}

// UsageSince returns the days from one on that had any use, oldest first.
func (tx *Snapshot) UsageSince(day int64) []record.DayUsage { return tx.usage(tx.id, day) }

// AgentTokensSince counts the tokens of an agent and all its threads, from a day on.
func (tx *Snapshot) AgentTokensSince(day int64) (tokens int64) {
	for _, d := range tx.usage(tx.agentID, day) {
		tokens += d.Usage.Tokens()
	}
	return tokens
}

func (tx *Snapshot) usage(pid, since int64) []record.DayUsage {
	return collect(tx.session, func(scan scanner) (d record.DayUsage) {
		scan(&d.Day, &d.Runs, &d.Rewinds, &d.Usage.InputTokens, &d.Usage.OutputTokens, &d.Usage.CachedTokens)
		return d
	}, `SELECT day, CAST(SUM(runs) AS BIGINT), CAST(SUM(rewinds) AS BIGINT),
		CAST(SUM(input) AS BIGINT), CAST(SUM(output) AS BIGINT), CAST(SUM(cached) AS BIGINT)
		FROM usage WHERE pid = ? AND day >= ? GROUP BY day ORDER BY day`, pid, since)
}
