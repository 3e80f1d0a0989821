package hdfs

import (
	"errors"
	"reflect"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// nameNode makes the calls that the client has no method for. Without them no file could
// be renamed on the condition that its name is free, nor an open file told from a closed one.
type nameNode struct{ connection executor }

type executor interface {
	Execute(method string, request, response proto.Message) error
}

// nameNodeOf takes the client's own logged-in connection from its unexported field.
func nameNodeOf(client *hdfs.Client) (nameNode, error) {
	field := reflect.ValueOf(client).Elem().FieldByName("namenode")
	if field.Kind() == reflect.Pointer {
		if connection, fits := reflect.NewAt(field.Type().Elem(), field.UnsafePointer()).Interface().(executor); fits {
			return nameNode{connection}, nil
		}
	}
	return nameNode{}, errors.New("this program was built with a version of the HDFS client that it does not know")
}

// fields are those of a request, as named in Hadoop's ClientNamenodeProtocol.proto.
type fields map[protoreflect.Name]protoreflect.Value

// call sends the message that is named kind + "RequestProto", and returns the response.
func (n nameNode) call(method, kind string, values fields) (protoreflect.Message, error) {
	request, requestErr := newMessage(kind + "RequestProto")
	response, responseErr := newMessage(kind + "ResponseProto")
	if err := errors.Join(requestErr, responseErr); err != nil {
		return nil, err
	}
	for name, value := range values {
		request.Set(request.Descriptor().Fields().ByName(name), value)
	}
	return response, n.connection.Execute(method, request.Interface(), response.Interface())
}

func newMessage(name string) (protoreflect.Message, error) {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("hadoop.hdfs." + name))
	if err != nil {
		return nil, err
	}
	return kind.New(), nil
}

// rename is atomic, and unless it may replace, the name node refuses a name that is taken.
func (n nameNode) rename(from, to string, replace bool) error {
	_, err := n.call("rename2", "Rename2", fields{
		"src": protoreflect.ValueOfString(from), "dst": protoreflect.ValueOfString(to), "overwriteDest": protoreflect.ValueOfBool(replace),
	})
	return err
}

func (n nameNode) isFileClosed(name string) (bool, error) {
	response, err := n.call("isFileClosed", "IsFileClosed", fields{"src": protoreflect.ValueOfString(name)})
	if err != nil {
		return false, err
	}
	return response.Get(response.Descriptor().Fields().ByName("result")).Bool(), nil
}

// setModTime leaves the access time alone, which a cluster that keeps none refuses to set.
func (n nameNode) setModTime(name string, milliseconds int64) error {
	const unchanged = ^uint64(0) // Java's -1
	_, err := n.call("setTimes", "SetTimes", fields{
		"src": protoreflect.ValueOfString(name), "mtime": protoreflect.ValueOfUint64(uint64(milliseconds)), "atime": protoreflect.ValueOfUint64(unchanged),
	})
	return err
}
