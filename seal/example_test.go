package seal_test

import (
	"bytes"
	"fmt"
	"log"
	"strings"

	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

func Example() {
	key := seal.NewKey()

	// The sending end.
	piece := message.Single(message.Piece{TransferID: "1", TargetName: "pay.csv"}, []byte("Ada,4200"))
	var sender seal.Sealer
	if err := sender.Seal(piece, key); err != nil {
		log.Fatal(err)
	}
	fmt.Println("readable on the way:", bytes.Contains(piece.Body, []byte("Ada,4200")))

	// The receiving end.
	if err := piece.Validate(); err != nil {
		log.Fatal(err)
	}
	var receiver seal.Sealer
	if _, err := receiver.Open(piece, []seal.Key{key}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s holds %s\n", piece.TargetName, piece.Body)
	// Output:
	// readable on the way: false
	// pay.csv holds Ada,4200
}

func ExampleParse() {
	secret := "piecewise-key-v1:" + strings.Repeat("5a", 32) // in earnest, from a vault
	keys, err := seal.Parse(secret)
	fmt.Println(len(keys), err)
	// Output: 1 <nil>
}
