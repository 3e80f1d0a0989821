package delta

import (
	"bufio"
	"errors"
	"io"

	"github.com/zeebo/xxh3"
)

const recipeHeader = "piecewise-recipe-v1\n"

// Comparer writes the signature of what is written to it, and the recipe of its delta.
type Comparer struct {
	*Signer
	// OnCopy, if set, hears of each stretch of the file that the base has too, in order.
	OnCopy func(start, end int64)

	base   *Signature
	recipe *bufio.Writer
	// open is the last instruction, which may still grow.
	open instruction
	// described counts the file's bytes that have an instruction.
	described int64
	deltaSize int64
}

// NewComparer needs a Close.
func NewComparer(base *Signature, signature, recipe io.Writer) *Comparer {
	c := &Comparer{Signer: NewSigner(signature), base: base, recipe: bufio.NewWriter(recipe)}
	c.onBlock = c.describe
	_, _ = c.recipe.WriteString(recipeHeader) // Close reports all failed writes
	return c
}

func (c *Comparer) describe(b block, ahead []byte) {
	if b.end <= c.described {
		return
	}
	if offset, isFound := c.base.find(b); isFound {
		c.add(instruction{isCopy: true, length: b.end - c.described, offset: offset + c.described - b.start})
		return
	}
	if b.start == c.described && c.startsWithLastBlock(ahead) {
		last := c.base.last
		c.base.expected++
		c.add(instruction{isCopy: true, length: last.end - last.start, offset: last.start})
	}
	if b.end > c.described {
		c.add(instruction{length: b.end - c.described})
	}
}

// startsWithLastBlock finds the end of a base in a file that has grown, which has no cut there.
func (c *Comparer) startsWithLastBlock(ahead []byte) bool {
	last := c.base.last
	length := int(last.end - last.start)
	isNext := c.base.expected == c.base.count-1
	return isNext && length <= len(ahead) && xxh3.Hash(ahead[:length]) == last.hash
}

func (c *Comparer) add(next instruction) {
	if next.isCopy && c.OnCopy != nil {
		c.OnCopy(c.described, c.described+next.length)
	}
	c.described += next.length
	isAdjacent := !next.isCopy || c.open.offset+c.open.length == next.offset
	if next.isCopy == c.open.isCopy && isAdjacent {
		c.open.length += next.length
		return
	}
	c.writeOpen()
	c.open = next
}

func (c *Comparer) writeOpen() {
	if c.open.length == 0 {
		return
	}
	encoded := c.open.appendTo(c.recipe.AvailableBuffer())
	_, _ = c.recipe.Write(encoded)
	c.deltaSize += int64(len(encoded))
	if !c.open.isCopy {
		c.deltaSize += c.open.length
	}
	c.open = instruction{}
}

// Close writes the rest of the signature and of the recipe.
func (c *Comparer) Close() error {
	err := c.Signer.Close()
	c.writeOpen()
	return errors.Join(err, c.base.err, c.recipe.Flush())
}

// DeltaSize returns, after Close, how many bytes a Reader of the recipe gives.
func (c *Comparer) DeltaSize() int64 { return c.deltaSize }
