package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestKeyPairsShowTheBrokerNothingOfAFile(t *testing.T) {
	s, url := parallelSite(t)
	branch, office := s.path("branch"), s.path("office")
	for _, path := range []string{branch, office} {
		testtool.Run(t, s.path("."), 0, "keygen", "--pair", path)
	}
	const content = "the salaries of everybody"
	testtool.WriteFile(t, s.path("salaries"), content)
	flags := []string{"--identity", branch, "--recipient", office + ".pub", "--count", "10", "--source-host", "oslo-server", "--after", "delete"}
	s.send("salaries", url, flags...).Expect(0)
	taken := s.take(url, 3)
	for _, piece := range taken {
		shown := fmt.Sprintf("%+v %s", piece.Headers, piece.Body)
		for _, secret := range []string{"salaries", "oslo-server", "FileSize", "Owner", "TotalPieceCount:3"} {
			if strings.Contains(shown, secret) || len(piece.Body) != len(taken[0].Body) {
				t.Errorf("a piece shows %s, or its size: %v", secret, piece.Headers)
			}
		}
	}
	slices.Reverse(taken)
	s.put(url, taken...)
	s.receive(url, "--once", "--identity", office, "--partner", "branch="+branch+".pub").Expect(0)
	s.send("salaries", url, append(flags, "--wait")...).Expect(0)
	if testtool.ReadFile(t, s.path("out/branch/salaries")) != content || testtool.Exists(s.path("salaries")) {
		t.Error("the file has not landed, or its receipt has not let the source go")
	}
}
