package fault

// Code names a reason for programs, as a message does for people. Codes are stored, and
// appear in events and receipts, so their spellings never change.
type Code string

// Reasons that a sender finds.
const (
	Unreadable        Code = "unreadable"
	Changed           Code = "changed"
	BeingWritten      Code = "beingWritten"
	AwaitsControl     Code = "awaitsControlFile"
	ControlMismatch   Code = "controlFileMismatch"
	WrongRecordFormat Code = "wrongRecordFormat"
	QueueRefused      Code = "queueRefused"
	NoReceipt         Code = "noReceipt"
	DisposalFailed    Code = "disposalFailed"
)

// Reasons that a receiver finds.
const (
	DamagedPiece     Code = "damagedPiece"
	BadPiece         Code = "badPiece"
	WrongHost        Code = "wrongHost"
	WrongKey         Code = "wrongKey"
	Unsupported      Code = "unsupported"
	PossibleReplay   Code = "possibleReplay"
	NameTaken        Code = "nameTaken"
	Superseded       Code = "superseded"
	Expired          Code = "expired"
	Cancelled        Code = "cancelled"
	Dismissed        Code = "dismissed"
	Postponed        Code = "postponed"
	HeldBack         Code = "heldBack"
	BaseMissing      Code = "baseMissing"
	ConversionFailed Code = "conversionFailed"
	ScriptRefused    Code = "scriptRefused"
	CommandFailed    Code = "commandFailed"
	// BadRows says that a table has refused some of a file's rows, and TableRefused the file.
	BadRows      Code = "badRows"
	TableRefused Code = "tableRefused"
)

// Reasons that either end can find.
const (
	BadName          Code = "badName"
	NotAFile         Code = "notAFile"
	ChecksumMismatch Code = "checksumMismatch"
	MissingPieces    Code = "missingPieces"
	ExpressionFailed Code = "expressionFailed"
	// Refused is for a refusal without a code of its own.
	Refused Code = "refused"
)
