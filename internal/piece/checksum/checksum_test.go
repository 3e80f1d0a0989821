package checksum

import (
	"strings"
	"testing"
)

func TestDigestsMatchOtherTools(t *testing.T) {
	const fox = "The quick brown fox jumps over the lazy dog"
	for _, c := range []struct{ name, input, want string }{
		{"md5", "abc", "900150983cd24fb0d6963f7d28e17f72"},
		{"SHA-1", "abc", "a9993e364706816aba3e25717850c26c9cd0d89d"},
		{"", "abc", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
		{"sha_512", "abc", "ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f"},
		{"blake3", "", "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262"},
		{"BLAKE3", "abc", "6437b3ac38465133ffb63b75273a8db548c558465d79db03fd359c6cd5bd9d85"},
		{"MURMUR3_32", fox, "23f74f2e"},
		{"murmur3-128", fox, "6c1b07bc7bbc4be347939ac4a93c437a"},
		{"MURMUR3_32", "", "00000000"},
		{"xxh64", "", "ef46db3751d8e999"},
	} {
		algorithm, err := Parse(c.name)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := algorithm.Of(strings.NewReader(c.input)); err != nil || got != c.want {
			t.Errorf("%s of %q = %s, %v; want %s", algorithm, c.input, got, err, c.want)
		}
	}
}

func TestUnknownNameListsTheKnownOnes(t *testing.T) {
	if _, err := Parse("crc32"); err == nil || !strings.Contains(err.Error(), "MURMUR3_128") {
		t.Fatalf("got %v", err)
	}
}
