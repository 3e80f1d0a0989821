package sendstate

// Unfinished returns the last begun of any run's transfers whose pieces are not all in their queue, and counts them all.
func (tx Tx) Unfinished(limit int) (transfers []*Transfer, count int64, err error) {
	const unfinished = "WHERE stage = 'sending' AND sequence = (SELECT max(sequence) FROM transfers AS other WHERE other.slot = transfers.slot)"
	if _, err := tx.db.Get("SELECT count(*) FROM transfers "+unfinished, nil, &count); err != nil {
		return nil, 0, err
	}
	transfers, err = tx.list(unfinished+" ORDER BY sequence DESC LIMIT ?", limit)
	return transfers, count, err
}
