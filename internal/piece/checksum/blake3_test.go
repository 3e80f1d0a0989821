package checksum

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"testing"

	"lukechampine.com/blake3"
)

func TestBLAKE3IsTheSameHoweverItIsFedAndRestored(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	content := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	for range 300 {
		digest := &blake3Digest{}
		size := 0
		for range 1 + random.IntN(8) {
			// Most writes end on the edge of a subtree, or beside it.
			unit := 1 << random.IntN(17)
			end := max(size, (size/unit+random.IntN(4))*unit+random.IntN(3)-1)
			_, _ = digest.Write(content[size:end])
			size = end
			if want := blake3.Sum256(content[:size]); !bytes.Equal(digest.Sum(nil), want[:]) {
				t.Fatalf("after %d bytes the digest is %s, want %x", size, Hex(digest), want)
			}
			if random.IntN(2) == 0 {
				state, _ := digest.MarshalBinary()
				digest = &blake3Digest{}
				if err := digest.UnmarshalBinary(state); err != nil {
					t.Fatalf("after %d bytes: %v", size, err)
				}
			}
		}
	}
}

// storedState is that after 2,048 zero bytes and "ab". Every later release must read it.
const storedState = "6233010200000000000000a04fc7e7e6831a11965e686a56952b0830aadd1555beabcc79b8db5c93e680d36162"

func TestBLAKE3GoesOnFromAStoredState(t *testing.T) {
	state, _ := hex.DecodeString(storedState)
	digest := &blake3Digest{}
	if err := digest.UnmarshalBinary(state); err != nil {
		t.Fatal(err)
	}
	_, _ = digest.Write([]byte("c"))
	if want := blake3.Sum256(append(make([]byte, 2048), "abc"...)); !bytes.Equal(digest.Sum(nil), want[:]) {
		t.Errorf("got %s, want %x", Hex(digest), want)
	}
}

func TestBLAKE3RefusesADamagedState(t *testing.T) {
	state, _ := hex.DecodeString(storedState)
	damaged := [][]byte{state[1:], append(bytes.Clone(state), make([]byte, 1023)...)}
	for size := range len(state) - 1 {
		damaged = append(damaged, state[:size])
	}
	for _, state := range damaged {
		if err := new(blake3Digest).UnmarshalBinary(state); err == nil {
			t.Errorf("%x was taken", state)
		}
	}
}
