package bundle

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/piecewise-mft/piecewise/message"
)

func small(name string, body []byte) *message.Piece {
	return message.Single(message.Piece{TransferID: "id-" + name, TargetName: name}, body)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func build(pieces ...*message.Piece) *Builder {
	b := new(Builder)
	for _, p := range pieces {
		b.Add(p, must(p.EncodeHeader()))
	}
	return b
}

func fileOf(pieces ...*message.Piece) []byte {
	return must(must(build(pieces...).Piece()).MarshalBinary())
}

// read takes a piece file as a receiver does. It returns the names of the sound pieces.
func read(file []byte) (names []string, isDamaged bool) {
	var p message.Piece
	var items []Item
	if p.UnmarshalBinary(file) == nil {
		items = Open(&p)
	} else {
		items = Salvage(bytes.NewReader(file))
	}
	for _, item := range items {
		if item.Err == nil && item.Piece.Validate() == nil {
			names = append(names, item.Piece.TargetName)
		} else {
			isDamaged = true
		}
	}
	return names, isDamaged
}

func threePieces() []*message.Piece {
	return []*message.Piece{small("a", []byte("first")), small("b", nil), small("c", []byte("third"))}
}

func TestSampleOpensAndIsWrittenAlike(t *testing.T) {
	sample := must(os.ReadFile("testdata/v3.piece"))
	if names, isDamaged := read(sample); isDamaged || !slices.Equal(names, []string{"a", "b", "c"}) {
		t.Fatalf("it holds %v; damaged: %v", names, isDamaged)
	}
	b := build(threePieces()...)
	marker := sample[len(sample)-trailerSize:][:markerSize]
	b.body = bytes.ReplaceAll(b.body, b.marker[:], marker)
	copy(b.marker[:], marker)
	if written := must(must(b.Piece()).MarshalBinary()); !bytes.Equal(written, sample) {
		t.Fatalf("the format has changed:\n%q", written)
	}
}

func TestOneDamagedByteLosesOnePieceAtMostAndIsTold(t *testing.T) {
	sound := fileOf(threePieces()...)
	for at := range sound {
		flipped := slices.Clone(sound)
		flipped[at] ^= 0x41
		if names, isDamaged := read(flipped); len(names) < 2 || (len(names) == 2 && !isDamaged) {
			t.Errorf("byte %d: %v are left; damaged: %v", at, names, isDamaged)
		}
	}
}

func TestBundleThatIsCutShortKeepsItsFront(t *testing.T) {
	pieces := threePieces()
	sound := fileOf(pieces...)
	for count, p := range pieces {
		stored := must(p.MarshalBinary())
		end := bytes.Index(sound, stored) + len(stored)
		for size, want := range map[int]int{end - 1: count, end: count + 1} {
			if names, isDamaged := read(sound[:size]); len(names) != want || !isDamaged {
				t.Errorf("of %d bytes, %v are left; damaged: %v", size, names, isDamaged)
			}
		}
	}
}

func TestFileThatIsABundleStaysContent(t *testing.T) {
	carrier := small("backup", fileOf(threePieces()...))
	for _, sound := range [][]byte{must(carrier.MarshalBinary()), fileOf(carrier, small("other", nil))} {
		for at := range sound {
			flipped := slices.Clone(sound)
			flipped[at] ^= 0xff
			for _, file := range [][]byte{flipped, sound[:at]} {
				if names, _ := read(file); slices.Contains(names, "c") {
					t.Fatalf("damage at byte %d lets out %v", at, names)
				}
			}
		}
	}
}

func TestBundleIsAsClosedAsItsMostPrivatePiece(t *testing.T) {
	pieces := threePieces()
	pieces[0].Permissions = "0644"
	pieces[1].Permissions = "0640"
	if got := must(build(pieces...).Piece()).Permissions; got != "0640" {
		t.Errorf("Permissions is %q", got)
	}
}

func TestLimits(t *testing.T) {
	b := new(Builder)
	for i := range MaxPieces + 1 {
		p := small(fmt.Sprint(i), nil)
		if fits := b.Add(p, must(p.EncodeHeader())); fits != (i < MaxPieces) {
			t.Fatalf("piece %d fits: %v", i, fits)
		}
	}
	forged := must(b.Piece())
	forged.Body = bytes.Repeat(markerOf(forged), 100_000)
	if count := len(Open(forged)); count > MaxPieces+1 {
		t.Errorf("a forged bundle has %d parts", count)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(fileOf(threePieces()...))
	f.Fuzz(func(t *testing.T, file []byte) {
		if names, _ := read(file); len(names) > MaxPieces {
			t.Errorf("it holds %d pieces", len(names))
		}
	})
}
