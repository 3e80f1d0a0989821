package pack_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func keysOf(t *testing.T, keys ...seal.Key) pack.Keys {
	loaded, err := pack.LoadKeys(keys)
	must(t, err)
	return loaded
}

func piece(body string) *message.Piece {
	return message.Single(message.Piece{TransferID: "id", TargetName: "f"}, []byte(body))
}

func TestUnpackUndoesPackAndRepack(t *testing.T) {
	key := seal.NewKey()
	tooLargeToHold := strings.Repeat("payroll ", 3<<20)
	for _, o := range []pack.Options{{}, {Compress: true}, {KeyID: key.ID()}, {Compress: true, KeyID: key.ID()}} {
		var keys pack.Keys
		if o.KeyID != "" {
			keys = keysOf(t, seal.NewKey(), key)
		}
		for _, body := range []string{"", "x", strings.Repeat("payroll ", 100), tooLargeToHold} {
			packed := piece(body)
			must(t, pack.NewPacker(keys).Pack(packed, o))
			repacked := piece("")
			must(t, pack.NewPacker(keys).Repack(repacked, io.NewSectionReader(strings.NewReader(body), 0, int64(len(body))), o.Compress, pack.Origin{KeyID: o.KeyID}))
			for _, p := range []*message.Piece{packed, repacked} {
				in, err := pack.NewUnpacker(keys).Unpack(p)
				must(t, err)
				var content bytes.Buffer
				must(t, in.WriteContent(&content))
				if content.String() != body || in.Size != int64(len(body)) || in.Hash != message.HashBody([]byte(body)) || in.KeyID != o.KeyID {
					t.Errorf("%+v: %d bytes came back as %d, with the key %q", o, len(body), content.Len(), in.KeyID)
				}
				if wantsCompression := o.Compress && len(body) > 1; (in.Compression != "") != wantsCompression {
					t.Errorf("%+v: %d bytes have the Compression %q", o, len(body), in.Compression)
				}
			}
		}
	}
}

func TestEachFaultHasItsCode(t *testing.T) {
	keys := keysOf(t, seal.NewKey())
	for name, c := range map[string]struct {
		sealedWith, openedWith pack.Keys
		change                 func(*message.Piece)
		want                   fault.Code
	}{
		"no key":        {sealedWith: keys, want: fault.WrongKey},
		"another key":   {sealedWith: keys, openedWith: keysOf(t, seal.NewKey()), want: fault.WrongKey},
		"no seal":       {openedWith: keys, want: fault.WrongKey},
		"another id":    {keys, keys, func(p *message.Piece) { p.TransferID = "g" }, fault.DamagedPiece},
		"a later seal":  {keys, keys, func(p *message.Piece) { p.Sealing = "v9" }, fault.Unsupported},
		"damaged":       {change: func(p *message.Piece) { p.Body[0]++ }, want: fault.DamagedPiece},
		"a later form":  {change: func(p *message.Piece) { p.FormatVersion = 99 }, want: fault.Unsupported},
		"a later codec": {change: func(p *message.Piece) { p.Compression = "lz9" }, want: fault.Unsupported},
		"no frame":      {change: func(p *message.Piece) { p.Compression = "zstd" }, want: fault.BadPiece},
		"too long":      {change: func(p *message.Piece) { p.FileSize = new(int64(1)) }, want: fault.BadPiece},
	} {
		p := piece("content")
		must(t, pack.NewPacker(c.sealedWith).Pack(p, pack.Options{KeyID: c.sealedWith.First()}))
		if c.change != nil {
			c.change(p)
		}
		if _, err := pack.NewUnpacker(c.openedWith).Unpack(p); fault.CodeOf(err) != c.want {
			t.Errorf("%s: got %q (%v), want %q", name, fault.CodeOf(err), err, c.want)
		}
	}
	if err := pack.NewPacker(pack.Keys{}).Pack(piece("x"), pack.Options{KeyID: keys.First()}); fault.CodeOf(err) != fault.WrongKey {
		t.Errorf("sealing without the key gave %v", err)
	}
	if _, err := pack.LoadKeys([]seal.Key{{}}); err == nil {
		t.Error("a key of zeros was taken")
	}
}
