package confirm

// CutOff has the answers that are still to come ignored, so that a cancelled transfer is not reported as sent.
func (t *Tracker) CutOff() { t.recorder.change(func() { t.isCutOff = true }) }
