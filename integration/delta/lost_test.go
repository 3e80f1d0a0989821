//go:build linux

package delta_test

import (
	"fmt"
	"os"
	"testing"
)

// grow sends the source with one more line.
func (l *link) grow() {
	l.edits++
	l.write(fmt.Appendf(l.content, "line %d\n", l.edits))
	l.send()
}

func TestAppendsGoOnAfterALostVersionAndTakeItNotTwice(t *testing.T) {
	for name, first := range map[string]int{"as deltas": fileSize, "whole": 10} {
		t.Run(name, func(t *testing.T) {
			l := newLink(t)
			l.receiving = []string{"--if-exists", "append"}
			l.write(l.content[:first])
			l.deliver()
			l.grow()
			l.grow()
			l.movePieces("queue", "lost")
			l.grow()
			l.receive(3)
			l.resend(0)
			l.says(l.receive(1), "gave up on the transfer", "appended without it")
			l.holds("out/dump", l.content)
			l.wantNothingOpen()

			l.movePieces("lost", "queue")
			l.says(l.receive(1), "it is superseded")
			l.holds("out/dump", l.content)
			l.wantNothingOpen()
		})
	}
}

func TestAppendsGoOnAfterALostVersionWhoseSourceHasGrown(t *testing.T) {
	l := newLink(t)
	l.sending = append(l.sending, "--changed-only")
	l.receiving = []string{"--if-exists", "append"}
	l.deliver()
	l.grow()
	l.movePieces("queue", "lost")
	l.receive(3)
	l.write(append(l.content, "more\n"...))
	l.says(l.resend(1), "has changed or gone")
	l.says(l.receive(1), "never came")
	l.deliver()
	l.holds("out/dump", l.content)
	l.wantNothingOpen()
}

func TestNoDeltaWaitsForALostVersionAfterResend(t *testing.T) {
	for policy, name := range map[string]string{"rename": "out/dump-1", "append": "out/dump"} {
		t.Run(policy, func(t *testing.T) {
			l := newLink(t)
			l.receiving = []string{"--if-exists", policy}
			l.deliver()
			l.grow()
			l.movePieces("queue", "lost")
			l.grow()
			l.grow()
			l.receive(3)
			l.resend(0)
			l.says(l.receive(1), "only a newer version")
			l.holds(name, l.content)
			l.wantNothingOpen()
		})
	}
}

func TestALostChainIsMendedInOneTrip(t *testing.T) {
	l := newLink(t)
	l.sending = append(l.sending, "--changed-only")
	l.deliver()
	l.grow()
	l.grow()
	l.movePieces("queue", "lost")
	l.receive(3)
	l.resend(0)

	// The whole file is lost too, and that must not pass for mended.
	for range 2 {
		l.losePiecesOf("dump")
		l.says(l.receive(3), "missing numbers 3)")
		l.resend(0)
	}
	l.receive(0)
	l.holds("out/dump", l.content)
	l.wantNothingOpen()
}

func (l *link) losePiecesOf(targetName string) {
	paths := l.glob("queue/*.piece")
	for i, p := range l.pieces() {
		if p.TargetName == targetName {
			l.must(os.Remove(paths[i]))
		}
	}
}

func TestALostStreamIsToBeDismissed(t *testing.T) {
	l := newLink(t)
	l.sending = fromCommand
	l.send()
	l.movePieces("queue", "lost")
	l.receive(3)
	l.says(l.resend(1), "will not end the wait for it: dismiss ")
}
