import java.io.*;
import java.util.*;
import java.util.concurrent.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.*;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Obeys tab-separated commands on stdin, and answers "done" once all before it have taken effect. A dash is null. */
public class KafkaClient {
  static final Map<String, Producer<byte[], byte[]>> producers = new HashMap<>();
  static final List<Future<?>> sent = new ArrayList<>();
  static String broker;
  static Admin admin;

  public static void main(String[] args) throws IOException {
    broker = args[0];
    admin = Admin.create(Map.of("bootstrap.servers", broker, "default.api.timeout.ms", 300_000));
    var commands = new BufferedReader(new InputStreamReader(System.in));
    try {
      for (String line; (line = commands.readLine()) != null; ) obey(line.split("\t", -1));
    } catch (Exception error) {
      error.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }

  static void obey(String[] words) throws Exception {
    switch (words[0]) {
      case "create" -> {
        var config = new HashMap<String, String>();
        for (int at = 3; at < words.length; at += 2) config.put(words[at], words[at + 1]);
        admin.createTopics(List.of(new NewTopic(words[1], Integer.parseInt(words[2]), (short) 1).configs(config))).all().get();
        awaitLeaders(words[1], Integer.parseInt(words[2]));
      }
      case "grow" -> {
        admin.createPartitions(Map.of(words[1], NewPartitions.increaseTo(Integer.parseInt(words[2])))).all().get();
        awaitLeaders(words[1], Integer.parseInt(words[2]));
      }
      case "delete" -> admin.deleteTopics(List.of(words[1])).all().get();
      case "expire" -> admin.deleteRecords(Map.of(
          new TopicPartition(words[1], Integer.parseInt(words[2])),
          RecordsToDelete.beforeOffset(Long.parseLong(words[3])))).all().get();
      case "send" -> sent.add(producer(words).send(new ProducerRecord<>(
          words[3], Integer.valueOf(words[4]), words[5].equals("-") ? null : Long.valueOf(words[5]),
          bytes(words[6]), bytes(words[7]))));
      case "begin" -> producer(words).beginTransaction();
      case "commit" -> producer(words).commitTransaction();
      case "abort" -> producer(words).abortTransaction();
      case "done" -> {
        producers.values().forEach(Producer::flush);
        for (var message : sent) message.get();
        sent.clear();
        System.out.println("done");
      }
      default -> throw new IllegalArgumentException(words[0]);
    }
  }

  static void awaitLeaders(String topic, int partitions) throws Exception {
    var wanted = new HashMap<TopicPartition, OffsetSpec>();
    for (int partition = 0; partition < partitions; partition++) wanted.put(new TopicPartition(topic, partition), OffsetSpec.latest());
    for (;; Thread.sleep(20)) {
      try {
        admin.listOffsets(wanted).all().get();
        return;
      } catch (ExecutionException error) {
        if (!(error.getCause() instanceof RetriableException)) throw error;
      }
    }
  }

  static byte[] bytes(String base64) {
    return base64.equals("-") ? null : Base64.getDecoder().decode(base64);
  }

  static Producer<byte[], byte[]> producer(String[] words) {
    String codec = words[1], id = words[2];
    return producers.computeIfAbsent(codec + " " + id, name -> {
      var config = new HashMap<String, Object>(Map.of(
          "bootstrap.servers", broker, "compression.type", codec, "linger.ms", 1000, "batch.size", 200_000));
      if (!id.equals("-")) config.putAll(Map.of("transactional.id", id, "transaction.timeout.ms", 600_000));
      var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer());
      if (!id.equals("-")) producer.initTransactions();
      return producer;
    });
  }
}
