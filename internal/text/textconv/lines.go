package textconv

// lines is the state of rewriting line ends.
type lines struct {
	newline      string // empty keeps the source's line ends
	hasSeparator bool   // a separator other than a line feed ends each record
	oneLineEach  bool   // a line end inside a record would pass for the record's end

	afterSeparator bool  // and nothing since
	hasText        bool  // in this record
	heldCR         bool  // it may be half of a line end
	hasLineEnd     bool  // the record has a line end of its own, so must be over
	endOffset      int64 // of the held CR or that line end
}

// takesText reports whether an ordinary character needs no more than noteText here.
func (l *lines) takesText() bool { return !l.heldCR && !l.hasLineEnd }

func (l *lines) noteText() {
	l.hasText = true
	l.afterSeparator = false
}

// isOrdinary reports whether a CR or a line feed always becomes the same, as other characters do.
func (l *lines) isOrdinary(isCR bool) bool {
	hasRecords := l.hasSeparator || l.oneLineEach
	return l.newline == "" || (!isCR && !hasRecords)
}

// rewriteLineEnd handles a CR or a line feed, where line ends are rewritten.
func (t *transcoder) rewriteLineEnd(isCR bool) error {
	l := &t.lines
	if isCR {
		if err := t.releaseCR(); err != nil {
			return err
		}
	}
	if !l.heldCR && !l.hasLineEnd {
		l.endOffset = t.offset
	}
	l.heldCR = isCR
	if isCR {
		return nil
	}
	switch {
	case l.afterSeparator: // as in "~\n", which is one line end
		l.afterSeparator = false
	case !l.oneLineEach:
		return t.emitNewline()
	case l.hasLineEnd:
		return t.lineEndError()
	default:
		l.hasLineEnd = true
	}
	return nil
}

// beginText comes before an ordinary character.
func (t *transcoder) beginText() error {
	if t.lines.hasLineEnd {
		return t.lineEndError()
	}
	t.lines.noteText()
	if !t.lines.heldCR {
		return nil
	}
	t.lines.heldCR = false
	return t.emit("\r")
}

// releaseCR writes a held CR as text, since no line feed followed it.
func (t *transcoder) releaseCR() error {
	if t.lines.heldCR {
		return t.beginText()
	}
	return nil
}

func (t *transcoder) endRecord() error {
	if err := t.releaseCR(); err != nil {
		return err
	}
	l := &t.lines
	l.afterSeparator = l.hasSeparator
	l.hasText = false
	l.hasLineEnd = false
	return t.emitNewline()
}

// endLastRecord ends a short last record of fixed length. One that lacks its separator gains none.
func (t *transcoder) endLastRecord() error {
	if err := t.releaseCR(); err != nil {
		return err
	}
	l := &t.lines
	isOwedLineEnd := l.hasLineEnd || !l.hasSeparator
	if l.oneLineEach && l.hasText && isOwedLineEnd {
		return t.endRecord()
	}
	return nil
}

func (t *transcoder) lineEndError() error {
	return faultAt(t.lines.endOffset, "a record holds a line end, so it cannot become one line: "+
		"check the sender's record length or separator, or land the file without --target-newline")
}
