package parity

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// coded is a group whose shards and parity bodies are all in one file.
type coded struct {
	Workspace
	Held
	shards [][]byte
	list   []byte
}

func encode(t *testing.T, percent float64, sizes ...int) *coded {
	c := &coded{Workspace: Workspace{File: must(os.Create(filepath.Join(t.TempDir(), "group")))}}
	t.Cleanup(func() { _ = c.File.Close() })
	var list List
	var shard Shard
	var shardSizes []int64
	for i, size := range sizes {
		shard.Reset()
		name := fmt.Sprint("file", i)
		if err := shard.Add(*message.Single(message.Piece{TransferID: name, TargetName: name}, testtool.RandomBytes(byte(i), size))); err != nil {
			t.Fatal(err)
		}
		list.Add(shard.Entries)
		c.shards = append(c.shards, slices.Clone(shard.Bytes()))
		c.Members = append(c.Members, must(c.Append(shard.Bytes())))
		shardSizes = append(shardSizes, c.Members[i].Size)
	}
	c.list = list.Bytes()
	c.Shape = must(ParseShape(NewShape([]int{len(sizes)}, shardSizes, ParityFor(len(sizes), percent, false), percent, int64(len(c.list))).String()))
	for _, extents := range must(c.Encode(context.Background(), c.Shape, c.Members, c.list)) {
		c.Parity = append(c.Parity, must(c.Append(must(c.Read(nil, extents...)))))
	}
	return c
}

// rebuildWithout loses pieces by their place in the order of sending.
func (c *coded) rebuildWithout(places ...int) error {
	h := Held{Shape: c.Shape, Members: slices.Clone(c.Members), Parity: slices.Clone(c.Parity)}
	var want [][]byte
	for _, place := range slices.Sorted(slices.Values(places)) {
		if place < len(h.Members) {
			h.Members[place] = Extent{}
			want = append(want, c.shards[place])
		} else {
			h.Parity[place-len(h.Members)] = Extent{}
		}
	}
	scratch := c.Workspace
	rebuilt, err := scratch.Rebuild(context.Background(), h)
	if err != nil {
		return err
	}
	isSame := func(extents []Extent, shard []byte) bool {
		return bytes.Equal(must(scratch.Read(nil, extents...)), shard)
	}
	if !slices.EqualFunc(rebuilt, want, isSame) {
		return errors.New("the shards are not those that were lost")
	}
	return nil
}

func span(first, count int) (places []int) {
	for i := range count {
		places = append(places, first+i)
	}
	return places
}

func TestAnyShareOfThePiecesIsRebuilt(t *testing.T) {
	testtool.QuickChecks(t, 30)
	rapid.Check(t, func(r *rapid.T) {
		percent := rapid.SampledFrom([]float64{1, 10, 12.5, 50}).Draw(r, "percent")
		c := encode(t, percent, rapid.SliceOfN(rapid.IntRange(0, 3000), 1, 300).Draw(r, "sizes")...)
		all := len(c.Members) + len(c.Parity)
		if float64(len(c.Parity)) <= percent*float64(all)/100 {
			r.Fatalf("%d of %d are parity", len(c.Parity), all)
		}
		order := rapid.Permutation(span(0, all)).Draw(r, "order")
		if err := c.rebuildWithout(order[:len(c.Parity)]...); err != nil {
			r.Fatal(err)
		}
		if err := c.rebuildWithout(order[:len(c.Parity)+1]...); !errors.Is(err, ErrTooFew) {
			r.Fatalf("one more gives %v", err)
		}
	})
}

func TestShardsThatSpanSeveralColumns(t *testing.T) {
	c := encode(t, 10, 5<<20, 3<<20, 100)
	if err := c.rebuildWithout(0); err != nil {
		t.Fatal(err)
	}
}

func TestFewLargePiecesAmongManySmallCostLittleAndSurviveRunsAndChance(t *testing.T) {
	sizes := append(slices.Repeat([]int{900}, 3000), 100_000, 20_000, 100_000)
	c := encode(t, 10, sizes...)
	if size := c.ParitySize(); len(c.Shape.Bands) != 3 || size > 2<<20 {
		t.Errorf("%d bytes of parity in %v", size, c.Shape.Bands)
	}
	count := len(c.Parity)
	for _, first := range []int{0, len(sizes) - count, len(sizes) - 3, len(sizes) - 1} {
		if err := c.rebuildWithout(span(first, count)...); err != nil {
			t.Errorf("from %d on: %v", first, err)
		}
	}
	all := len(sizes) + count
	for seed := range uint64(5) {
		scattered := rand.New(rand.NewPCG(seed, 0)).Perm(all)[:all/10]
		if err := c.rebuildWithout(scattered...); err != nil {
			t.Errorf("a random tenth, by the seed %d: %v", seed, err)
		}
	}
}

func TestListIsReadFromAThirdOfTheParity(t *testing.T) {
	c := encode(t, 10, slices.Repeat([]int{10}, 270)...)
	clear(c.Parity[:len(c.Parity)*2/3])
	var names []string
	err := ReadList(bytes.NewReader(must(c.Read(nil, must(c.List(t.Context(), c.Held))...))), c.Shape, func(_ Slot, entries []Entry) error {
		names = append(names, entries[0].TargetName)
		return nil
	})
	if err != nil || len(names) != 270 || names[269] != "file269" {
		t.Errorf("it has %d names: %v", len(names), err)
	}
}

func TestShapesBeyondTheLimitsAreRefused(t *testing.T) {
	sound := Shape{Codec: codec, Counts: []int{9}, Bands: []Band{{End: 640, Parity: 2}}, ListSize: 70, ListParts: 1}.String()
	must(ParseShape(sound))
	for _, change := range [][2]string{
		{"[9]", "[]"}, {"[9]", "[-1,10]"}, {"[9]", "[20000,1]"}, {":640", ":641"}, {":640", ":1099511627776"}, {`"parity":2`, `"parity":65530`},
		{`"parity":2`, `"parity":0`}, {"2}]", `2},{"end":64,"parity":1}]`}, {":70", ":99999999"}, {`Parts":1`, `Parts":3`}, {"cheetah", "other"},
	} {
		if text := strings.Replace(sound, change[0], change[1], 1); !isRefused(text) {
			t.Errorf("%s is taken", text)
		}
	}
}

func isRefused(shape string) bool {
	_, err := ParseShape(shape)
	return err != nil
}

func TestWordThatIsMostlyPaddingIsRefused(t *testing.T) {
	const width = 1 << 20
	h := Held{Shape: Shape{Bands: []Band{{End: width, Parity: 1}}, ListSize: 1, ListParts: 1}, Parity: []Extent{{Size: width + block}}}
	h.Members = append(slices.Repeat([]Extent{{Size: 10}}, MaxMembers-1), Extent{})
	if _, err := new(Workspace).Rebuild(t.Context(), h); !errors.Is(err, ErrMismatch) {
		t.Errorf("got %v", err)
	}
}

func FuzzPiece(f *testing.F) {
	f.Add(`{"codec":"cheetah-tower-lch","counts":[2],"bands":[{"end":64,"parity":1}],"listSize":9,"listParts":1}`, make([]byte, 128))
	f.Fuzz(func(t *testing.T, text string, body []byte) {
		_, _ = Pieces(body)
		shape, err := ShapeOf(&message.Piece{PieceNumber: 1, Extra: map[string]any{shapeProperty: text}, Body: body})
		if err != nil {
			return
		}
		err = ReadList(bytes.NewReader(body), shape, func(Slot, []Entry) error { return nil })
		if err != nil && !errors.Is(err, ErrMismatch) {
			t.Error(err)
		}
	})
}
