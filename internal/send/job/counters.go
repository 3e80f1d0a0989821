package job

import "github.com/piecewise-mft/piecewise/internal/piece/checksum"

// CounterKey stands for the transfers that one receiver gets through a queue, from this host and
// under these keys. It is "" for shards, where no receiver need get them all.
func (j *Job) CounterKey(q *Queue) string {
	if q.IsSharded {
		return ""
	}
	return checksum.Key(j.OrderKey(q), j.Policy.KeyID, j.Policy.Recipients)
}
