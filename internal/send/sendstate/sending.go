package sendstate

// CutOff returns a page of a run's transfers whose pieces are not all in their queue.
func (tx Tx) CutOff(run string, after int64) ([]*Transfer, error) {
	return tx.list("WHERE stage = 'sending' AND run = ? AND sequence > ? ORDER BY sequence LIMIT ?", run, after, pageSize)
}

// Unfinished returns the last begun of any run's transfers whose pieces are not all in their queue, and counts them all.
func (tx Tx) Unfinished(limit int) (transfers []*Transfer, count int64, err error) {
	const unfinished = "WHERE stage = 'sending' AND sequence = (SELECT max(sequence) FROM transfers AS other WHERE other.slot = transfers.slot)"
	if _, err := tx.db.Get("SELECT count(*) FROM transfers "+unfinished, nil, &count); err != nil {
		return nil, 0, err
	}
	transfers, err = tx.list(unfinished+" ORDER BY sequence DESC LIMIT ?", limit)
	return transfers, count, err
}
