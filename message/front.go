package message

// DecodeFront decodes the piece file at the start of data, and returns that file's size. The body
// is a part of data. If the size is above the length of data, the body is cut short.
func DecodeFront(data []byte) (p *Piece, size int, err error) {
	r := newHeaderReader(data[:min(len(data), MaxHeaderSize)])
	values, bodySize, err := r.envelope()
	if err != nil {
		return nil, 0, err
	}
	if bodySize > MaxBodySize {
		return nil, 0, bodyTooLarge(bodySize)
	}
	size = r.offset() + int(bodySize)
	end := min(size, len(data))
	p = fromProperties(values, bodySize)
	p.Body = data[r.offset():end:end]
	return p, size, nil
}
