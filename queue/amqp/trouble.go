package amqp

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/rabbitmq/amqp091-go"
)

// This file has what a sendLoop does about lost links, alarms and a broker that is silent.

// handleLinkEnd prepares for the next link, by what ended the last. It reports whether
// that was an outage, as opposed to the broker's answer to a piece.
func (s *sendLoop) handleLinkEnd(cause error) (outage bool) {
	tooLarge := tooLargeReply.FindStringSubmatch(cause.Error())
	switch {
	case tooLarge != nil:
		s.maxBody, _ = strconv.Atoi(tooLarge[1]) // the pattern admits digits only
	case errors.Is(cause, errUnroutable):
		// The queue may have been deleted, and the next link creates it again.
		s.redeclared = true
		s.allowed = 1
	case s.isAboutAPiece(cause) && len(s.sent) > 0:
		s.allowed = 1
		if len(s.sent) == 1 {
			s.refuse(shift(&s.sent), fmt.Errorf("the piece was refused: %w", cause))
			s.pauses.Reset()
		}
	default:
		s.queue.log().Warn("lost the broker; reconnecting", "reason", cause.Error())
		s.maxBody = 0
		outage = true
		s.countLostLink(cause)
	}
	for len(s.sent) > 0 {
		s.sendAgain(shift(&s.sent))
	}
	return outage
}

// isAboutAPiece reports whether the broker ended a link over something that was published,
// and would do so again. A missing exchange counts only if the next link cannot create it.
func (s *sendLoop) isAboutAPiece(cause error) bool {
	if hasCode(cause, amqp091.NotFound) {
		return s.link.exchangeLookDenied != nil
	}
	return hasCode(cause, amqp091.AccessRefused, amqp091.PreconditionFailed)
}

// countLostLink notices a broker that takes each connection, and drops it over a piece.
func (s *sendLoop) countLostLink(cause error) {
	if len(s.sent) == 0 {
		return
	}
	s.lostLinks++
	if s.lostLinks > 1 {
		s.waits.Report(forConfirm, cause)
	}
}

func (s *sendLoop) noteAlarm(blocking amqp091.Blocking) {
	if !blocking.Active {
		s.alarm = ""
		s.waits.Over(forAlarm)
		return
	}
	s.alarm = cmp.Or(blocking.Reason, "unknown")
	s.reportAlarm()
}

func (s *sendLoop) reportAlarm() {
	s.waits.Report(forAlarm, fmt.Errorf("an alarm blocks publishers (%s)", s.alarm))
}

func (s *sendLoop) checkProgress() error {
	switch {
	case s.alarm != "":
		s.reportAlarm()
	case len(s.sent) == 0 || s.link.writing.Load():
		s.quietTicks = 0
	case s.quietTicks == maxQuietTicks:
		return fmt.Errorf("no piece was confirmed for %v", maxQuietTicks*quietTick)
	default:
		s.quietTicks++
		if s.quietTicks > 1 {
			s.waits.Report(forConfirm, errQuiet)
		}
	}
	return nil
}
